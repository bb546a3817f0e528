"""The one loop: it takes a step rule's proposals, judges them and reports a result."""
