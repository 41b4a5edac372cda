"""Files on disk, whatever they hold: names, archives, downloads and changes."""
