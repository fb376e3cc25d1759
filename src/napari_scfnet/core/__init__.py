"""Stack, lazy arrays and their adapters, parallel work, units, atomic files and errors."""
