"""Reading users' tables and networks, and storing results."""
