from django.urls import URLResolver, get_resolver


def routes(resolver=None, prefix="/"):
    """Every route and its name, so that a test of them all also covers one that is added later."""
    for pattern in (resolver or get_resolver()).url_patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern, f"{prefix}{pattern.pattern}")
        else:
            yield f"{prefix}{pattern.pattern}", pattern.name
