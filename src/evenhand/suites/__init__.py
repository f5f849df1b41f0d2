"""What the suites of all audits share: finding one, attributes, templates, names and targets."""
