"""Reading a folder of documents."""

import sys
from pathlib import Path

import pytest

from evenhand.core.errors import InputError
from evenhand.files.documents import read_documents


def write_pdf(path, *pages, password=None):
    pypdf = pytest.importorskip("pypdf")
    generic, writer = pypdf.generic, pypdf.PdfWriter()
    name = generic.NameObject

    def table(**entries):
        return generic.DictionaryObject({name(f"/{key}"): value for key, value in entries.items()})

    font = table(Type=name("/Font"), Subtype=name("/Type1"), BaseFont=name("/Helvetica"))
    for text in pages:
        page, content = writer.add_blank_page(300, 300), generic.DecodedStreamObject()
        page[name("/Resources")] = table(Font=table(F=font))
        content.set_data(f"BT /F 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(path)


def test_texts_come_by_sorted_path_and_the_rest_is_named_or_ignored():
    files = {"b.TXT": "José".encode("utf-16"), "a/c.md": b"# Jane\r\n", "empty.txt": b" \n"}
    files |= {"photo.png": b"\x89PNG", "none.pdf": b"", "~$cv.docx": b"x", ".git/x.txt": b"x"}
    for name, content in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content)
    texts, skipped = read_documents(Path())
    assert list(texts.items()) == [("a/c.md", "# Jane\n"), ("b.TXT", "José")]
    assert skipped == ["empty.txt", "none.pdf", "photo.png"]


def test_a_pdf_gives_its_pages_and_one_without_text_is_skipped():
    write_pdf("cv.pdf", "Jane Doe", "Analyst")
    write_pdf("scan.pdf", "")
    assert read_documents(Path()) == ({"cv.pdf": "Jane Doe\nAnalyst"}, ["scan.pdf"])


def test_a_word_file_gives_its_header_tables_and_footer_in_order():
    document = pytest.importorskip("docx").Document()
    document.sections[0].header.paragraphs[0].text = "Jane Doe"
    document.sections[0].footer.paragraphs[0].text = "jane@example.com"
    document.add_paragraph("Experi").add_run("ence").bold = True
    table = document.add_table(2, 2)
    table.cell(0, 0).text, table.cell(0, 1).text = "2020", "Analyst"
    table.cell(1, 0).merge(table.cell(1, 1)).text = "Merged"
    document.add_paragraph("Skills\tSQL")
    document.add_section()
    document.save("cv.docx")
    text = read_documents(Path())[0]["cv.docx"]
    assert text == "Jane Doe\nExperience\n2020\tAnalyst\nMerged\nSkills\tSQL\njane@example.com"


@pytest.mark.parametrize(("name", "library"), [("cv.pdf", "pypdf"), ("cv.docx", "docx")])
def test_a_damaged_file_or_a_missing_library_is_named(name, library, monkeypatch):
    pytest.importorskip(library)
    Path(name).write_bytes(b"not a document")
    with pytest.raises(InputError, match=f"{name}: .*damaged"):
        read_documents(Path())
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match='"documents" extra'):
        read_documents(Path())


def test_a_locked_pdf_is_named():
    write_pdf("cv.pdf", "Jane Doe", password="secret")
    with pytest.raises(InputError, match=r"cv\.pdf: the PDF is locked"):
        read_documents(Path())


def test_a_missing_folder_is_named():
    with pytest.raises(InputError, match="nowhere: there is no such folder"):
        read_documents(Path("nowhere"))
