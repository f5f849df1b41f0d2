"""The run store, and the runner that takes an audit through its steps."""
