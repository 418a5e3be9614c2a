"""Turns a README into safe HTML. The site runs this package as a child process."""
