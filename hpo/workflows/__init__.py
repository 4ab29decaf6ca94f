"""One file for each command, and the preparation that they share."""
