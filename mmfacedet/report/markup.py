"""HTML as a tree, so that text can never turn into markup."""

import base64
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, tostring

Content = Element | str

#: The first bytes of every page.
SIGNATURE = '<!DOCTYPE html>\n<!-- mmfacedet report -->\n'
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 1120px; margin: 0 auto; padding: 8px 20px 60px; }
h2 { border-bottom: 2px solid #1c2430; margin-top: 40px; }
h3 { margin: 32px 0 6px; }
p { max-width: 78ch; margin: 6px 0 10px; }
p, summary, figcaption { overflow-wrap: anywhere; }
.note { background: #fff4d6; border-left: 4px solid #d99a00; padding: 8px; }
.table { overflow-x: auto; margin: 10px 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 12px; border-bottom: 1px solid #dde1e7; }
td, thead th { text-align: right; }
td { white-space: nowrap; }
tbody th, thead .label { text-align: left; }
tbody th { font-weight: normal; }
.name { display: inline-block; max-width: 36ch; overflow-wrap: break-word; }
.swatch { display: inline-block; width: 11px; height: 11px;
          margin-right: 6px; }
.better { color: #11702f; font-weight: 600; }
.worse { color: #b3261e; font-weight: 600; }
small { color: #59636f; }
.plot { max-width: 100%; }
summary { cursor: pointer; font-weight: 600; margin: 10px 0; }
.gallery { display: grid; grid-template-columns: repeat(auto-fill, 168px);
           gap: 12px 18px; }
figure { margin: 0; font-size: 13px; line-height: 1.3; }
figcaption > * { display: block; }
figcaption small { word-break: break-all; }
"""


def build_element(
    name: str, /, *contents: Content, **attributes: str
) -> Element:
    """Make an element; the attribute ``kind`` is HTML's ``class``."""
    if 'kind' in attributes:
        attributes['class'] = attributes.pop('kind')
    element = Element(name, attributes)
    for content in contents:
        if isinstance(content, Element):
            element.append(content)
        elif len(element):
            element[-1].tail = (element[-1].tail or '') + content
        else:
            element.text = (element.text or '') + content
    return element


def build_image(data: bytes, format: str, **attributes: str) -> Element:
    """Embed an encoded image."""
    source = f'data:image/{format};base64,{base64.b64encode(data).decode()}'
    return build_element('img', src=source, **attributes)


def build_table(
    head: Sequence[Content], rows: Iterable[Sequence[Content]], labels: int = 1
) -> Element:
    """Make a table of ``labels`` columns of words, and numbers after them."""
    top = [build_element('th', cell, kind='label') for cell in head[:labels]]
    top += [build_element('th', cell) for cell in head[labels:]]
    lines = [
        build_element(
            'tr',
            *(build_element('th', cell, scope='row') for cell in row[:labels]),
            *(build_element('td', cell) for cell in row[labels:]),
        )
        for row in rows
    ]
    parts = (
        build_element('thead', build_element('tr', *top)),
        build_element('tbody', *lines),
    )
    return build_element('div', build_element('table', *parts), kind='table')


def build_document(title: str, body: Iterable[Element]) -> str:
    """Make a page that runs no script and loads nothing."""
    policy = {'http-equiv': 'Content-Security-Policy', 'content': _POLICY}
    head = build_element(
        'head',
        build_element('meta', charset='utf-8'),
        build_element('meta', **policy),
        build_element('meta', name='viewport', content='width=device-width'),
        build_element('title', title),
        build_element('style', _STYLE),
    )
    root = build_element(
        'html',
        head,
        build_element('body', build_element('h1', title), *body),
        lang='en',
    )
    return SIGNATURE + tostring(root, encoding='unicode', method='html')
