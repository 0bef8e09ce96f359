"""What the chart does to a cluster before an install, and after an uninstall."""
