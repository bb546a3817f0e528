"""The losses that resist outliers, and the estimates of their scale."""
