"""The primal-dual hybrid gradient, for problems that can only be multiplied by."""
