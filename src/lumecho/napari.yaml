name: lumecho
display_name: lumecho
contributions:
  commands:
    - id: lumecho.read
      title: Read a scan
      python_name: lumecho.viewer.reader:get_reader
    - id: lumecho.panel
      title: Restore
      python_name: lumecho.viewer.panel:Panel
  readers:
    - command: lumecho.read
      accepts_directories: true
      filename_patterns:
        ["*.tif", "*.tiff", "*.mat", "*.npy", "*.npz", "*.h5", "*.hdf5", "*.png", "*.jpg", "*.jpeg", "*.csv", "*.tsv",
         "*.txt", "*.dcm", "*.nii", "*.nii.gz", "*.msot", "*.raw", "*.dat", "*.bin"]
  widgets:
    - command: lumecho.panel
      display_name: Restore
