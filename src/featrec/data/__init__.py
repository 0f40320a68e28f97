"""Users' files and tables in; ids, features and integer arrays out."""

from featrec.data.files import atomic_write
from featrec.data.ids import Ids, id_order, id_text, id_texts
from featrec.data.writing import write_table

__all__ = ["Ids", "atomic_write", "id_order", "id_text", "id_texts", "write_table"]
