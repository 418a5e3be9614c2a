"""Writes workbooks from their XML, for what openpyxl would not write."""

import io
import zipfile

TRANSITIONAL = (
    "http://schemas.openxmlformats.org/spreadsheetml/2006/main",
    "http://schemas.openxmlformats.org/officeDocument/2006/relationships",
)
STRICT = (
    "http://purl.oclc.org/ooxml/spreadsheetml/main",
    "http://purl.oclc.org/ooxml/officeDocument/relationships",
)


def text(words):
    return f'<c t="inlineStr"><is><t>{words}</t></is></c>'


def number(value, formula=""):
    return f"<c>{formula and f'<f>{formula}</f>'}<v>{value}</v></c>"


def row(*cells):
    return f"<row>{''.join(cells)}</row>"


HEADER = row(text("sku"), text("quantity"))


def xlsx(rows, *, after="", texts="", styles="", settings="", prolog="", spaces=TRANSITIONAL, padding=b""):
    """`padding` is stored unpacked, so that the archive as a whole expands less."""
    main, links = spaces

    def linking(**targets):
        each = (
            f'<Relationship Id="{kind}" Type="{links}/{kind}" Target="{to}"/>' for kind, to in targets.items()
        )
        space = "http://schemas.openxmlformats.org/package/2006/relationships"
        return f'<Relationships xmlns="{space}">{"".join(each)}</Relationships>'

    sheets = '<sheets><sheet name="Stock" sheetId="1" r:id="worksheet"/></sheets>'
    parts = {
        "_rels/.rels": linking(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": linking(
            worksheet="worksheets/sheet1.xml", styles="styles.xml", sharedStrings="sharedStrings.xml"
        ),
        "xl/workbook.xml": f'<workbook xmlns="{main}" xmlns:r="{links}">{sheets}{settings}</workbook>',
        "xl/worksheets/sheet1.xml": (
            f'{prolog}<worksheet xmlns="{main}"><sheetData>{rows}</sheetData>{after}</worksheet>'
        ),
        "xl/styles.xml": f'<styleSheet xmlns="{main}"><cellXfs>{styles}</cellXfs></styleSheet>',
        "xl/sharedStrings.xml": f'<sst xmlns="{main}">{texts}</sst>',
    }
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
        archive.writestr("xl/media/image1.png", padding, zipfile.ZIP_STORED)
    return file.getvalue()
