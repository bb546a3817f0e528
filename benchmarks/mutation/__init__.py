"""How many automatic changes to the built-in and example parts the harness notices."""
