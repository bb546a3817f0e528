"""The file that `Result.save` writes and `load` reads. docs/saving.md specifies it."""
