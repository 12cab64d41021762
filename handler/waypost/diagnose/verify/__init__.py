"""Read a deployed host as a crawler would."""
