console_sources = []
