"""Plain types that all layers share. No torch."""
