"""The extensions of the files that dasksim reads."""

#: Text whose format says that the first three numbers of a row are a position.
SCANS = (".xyz", ".pts")
TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", *SCANS, ".asc")
WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
LAS = (".las", ".laz")
TIFF = (".tif", ".tiff")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".gif")
FCS = (".fcs", ".lmd")
KNOWN = (*TEXT, *WORKBOOKS, ".npy", ".npz", ".ply", *PARQUET, *LAS, *TIFF, *PICTURES, *FCS, ".h5ad")
#: The kinds of file in which ``layer`` chooses a part.
LAYERED = (".h5ad", ".npz", *TIFF, *WORKBOOKS)
