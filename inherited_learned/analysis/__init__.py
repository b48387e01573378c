"""Pure functions of arrays and models: probes, geometry, filters, lesions and statistics."""
