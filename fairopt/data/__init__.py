"""Reading tables, built-in data sets, groups, splits and encoding."""
