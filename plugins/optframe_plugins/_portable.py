"""Which parts may be sent to Dask's workers."""


class PortableIfBuiltIn:
    """Workers have this package installed, but perhaps not the module of someone's subclass."""

    @property
    def portable(self) -> bool:
        return type(self).__module__.startswith(f"{__package__}.")
