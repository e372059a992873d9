from serve.browser import browser, page  # noqa: F401
