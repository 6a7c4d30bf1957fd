"""Shows where detectors fail, as plots and one HTML page. No torch."""
