"""One module a page. Each reads its address, asks a view and fills a template."""
