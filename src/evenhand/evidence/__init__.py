"""The evidence pack: what was tested, how, on which build, with what result, and what was not."""
