from itertools import combinations
from xml.etree import ElementTree

import pytest

from allocator.model.catalogue import PRODUCTS, Wiring
from allocator.model.view import Chip, ChipState, NodeView, Slice
from dashboard.drawing.server import CHIP, draw_server
from dashboard.drawing.slices import slice_bar, spans
from dashboard.drawing.tiles import CELL, LETTER_OF, cell, places


def server(product, count):
    chips = tuple(Chip(chip, product.group_of(chip), ChipState.FREE, True, True) for chip in range(count))
    return NodeView("n1", product.name, wiring=product.wiring, link=product.link, chips=chips)


def drawn_chips(svg):
    return [part for part in ElementTree.fromstring(svg).iter() if "data-chip" in part.attrib]


def apart(points, size):
    return all(max(abs(a[0] - b[0]), abs(a[1] - b[1])) >= size for a, b in combinations(points, 2))


def sliced(*shares):
    pieces = tuple(Slice(None, f"a/p{n}", int(share * 65536), share=share) for n, share in enumerate(shares))
    return Chip(0, None, ChipState.SLICED, True, True, slices=pieces, memory_mb=65536)


@pytest.mark.parametrize("product", PRODUCTS, ids=lambda product: product.name)
def test_every_chip_is_inside_the_picture_and_covers_no_other(product):
    for count in (count for count in (1, 3, 4, 8, 16, 64) if count <= product.up_to):
        svg = draw_server(server(product, count))
        width, height = map(float, ElementTree.fromstring(svg).get("viewBox").split()[2:])
        centres = [tuple(map(float, chip.get("transform")[10:-1].split())) for chip in drawn_chips(svg)]
        assert len(centres) == count
        assert all(CHIP / 2 <= x <= width - CHIP / 2 and CHIP / 2 <= y <= height - CHIP / 2 for x, y in centres)
        assert apart(centres, CHIP)
        assert apart(places(count, product.group_size), CELL)


def test_two_rings_are_drawn_with_the_link_between_them():
    atlas = next(product for product in PRODUCTS if product.name == "Atlas 800")
    svg = draw_server(server(atlas, 8), [{"name": "p", "chips": [4, 5]}])
    words = [text.text for text in ElementTree.fromstring(svg).iter("text")]
    assert words[:5] == ["HCCS ring 0", "4 left", "PCIe", "HCCS ring 1", "2 left"]
    assert [chip.get("data-chip") for chip in drawn_chips(svg) if chip.get("data-state") == "planned"] == ["4", "5"]


def test_a_mesh_joins_every_pair():
    mesh = next(product for product in PRODUCTS if product.wiring is Wiring.MESH and product.group_size == 4)
    assert draw_server(server(mesh, 4)).count("wire thin") == 6


def test_slices_are_to_scale_and_a_plans_slice_follows_them():
    pod = {"name": "new", "chips": [0], "memory_mb": 8192}
    found = [(span.start, span.size, span.kind) for span in spans(sliced(0.5, 0.25), [pod])]
    assert found == [(0, 0.5, "slice"), (0.5, 0.25, "slice"), (0.75, 0.125, "slice planned")]
    assert "16 GiB left" in slice_bar(sliced(0.5, 0.25))


def test_an_overcommitted_chip_shows_all_its_slices_and_no_room():
    assert [span.size for span in spans(sliced(0.75, 0.75))] == [0.5, 0.5]
    assert "left" not in slice_bar(sliced(0.75, 0.75))


def test_only_filled_and_empty_chips_share_an_outline():
    shapes = {
        mark: tuple(path.get("d") for path in ElementTree.fromstring(f"<g>{cell(mark)}</g>")) for mark in LETTER_OF
    }
    assert shapes.pop("free") == shapes["held"]
    assert len(set(shapes.values())) == len(shapes)
