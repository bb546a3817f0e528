"""What holds for the built-in parts, but perhaps not for their subclasses."""


class PortableIfBuiltIn:
    """Workers have this package installed, but perhaps not the module of someone's subclass."""

    @property
    def portable(self) -> bool:
        return type(self).__module__.startswith(f"{__package__}.")

    @property
    def tested(self) -> bool:
        return self.portable
