"""A language model's reading of many charts, which people's charts then measure."""
