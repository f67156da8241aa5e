options(pirls.cache = file.path(tempdir(), "pirls"), pirls.threads = 2L)
