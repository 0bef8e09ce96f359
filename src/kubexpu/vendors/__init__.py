"""What differs between vendors: finding cards and describing what a container needs."""
