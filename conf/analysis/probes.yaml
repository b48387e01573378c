level: probes
