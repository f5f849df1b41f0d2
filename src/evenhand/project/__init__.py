"""A project file: models, audits and budgets, run as one."""
