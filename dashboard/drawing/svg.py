"""SVG elements whose text and attributes are always escaped."""

from html import escape

from django.utils.safestring import SafeString


def element(name: str, *children: str, **attributes: str | float | None) -> SafeString:
    """`class_` and `aria_label` become `class` and `aria-label`. An attribute of None is left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(round(value, 2) if isinstance(value, float) else value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    inside = "".join(child if isinstance(child, SafeString) else escape(str(child)) for child in children)
    return SafeString(f"<{name}{written}>{inside}</{name}>")


def picture(width: float, height: float, *children: str, scale: float = 1, **attributes: str | None) -> SafeString:
    box = f"0 0 {width:g} {height:g}"
    return element("svg", *children, viewBox=box, width=width * scale, height=height * scale, **attributes)


def box(x: float, y: float, width: float, height: float, kind: str, radius: float = 0) -> SafeString:
    return element("rect", x=x, y=y, width=width, height=height, rx=radius or None, class_=kind)


def line(start: tuple[float, float], end: tuple[float, float], kind: str) -> SafeString:
    return element("line", x1=start[0], y1=start[1], x2=end[0], y2=end[1], class_=kind)


def text(x: float, y: float, words: str, kind: str) -> SafeString:
    return element("text", words, x=x, y=y, class_=kind)
