"""Every feature through every interface, beside what a user would write by hand."""
