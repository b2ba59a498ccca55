"""Files to tables and back: dialects, headers, built-in data sets and downloads."""
