"""Parses 12,000 pages of XML, caches the text of every twentieth (1 to 4 KiB), and drops them."""

import gc
from xml.etree import ElementTree

pages: list[ElementTree.Element] = []
cache: dict[int, str] = {}
for i in range(12000):
    paragraphs = (f'<p id="p{i}-{j}">{"some words " * (5 + i * j % 150)}</p>' for j in range(10))
    pages.append(ElementTree.fromstring(f"<page>{''.join(paragraphs)}</page>"))
    if i % 20 == 0:
        cache[i] = "".join(pages[-1].itertext())[: 1024 + i * 37 % 3072]
del pages
gc.collect()
print("dropped", flush=True)
input()
