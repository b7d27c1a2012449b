"""The maximum with a target held fixed, and the path of that maximum as the target varies."""
