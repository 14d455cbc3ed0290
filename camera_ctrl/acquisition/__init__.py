"""From instruments to readings: scanning, fault recovery, RF safety and recording."""
