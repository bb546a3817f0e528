"""The ways in which a matrix can be stored, behind the one interface `Matrix`."""
