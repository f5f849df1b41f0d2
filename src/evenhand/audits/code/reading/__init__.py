"""From a reply or a file to a program and its entry points. Nothing here runs the code."""
