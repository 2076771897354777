"""Self-contained HTML reports: plots in one style, tables and provenance."""
