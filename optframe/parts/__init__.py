"""The five interfaces that plugins implement."""
