name: napari-scfnet
display_name: SCFNet fusion
categories: ["Image Processing", "IO"]
contributions:
  commands:
    - id: napari-scfnet.fuse
      title: Fuse layers into one image
      python_name: napari_scfnet.widgets.fuse.widget:FuseWidget
    - id: napari-scfnet.train
      title: Adapt SCFNet to your images
      python_name: napari_scfnet.widgets.train.widget:TrainWidget
    - id: napari-scfnet.read
      title: Read an image lazily, one layer per channel
      python_name: napari_scfnet.widgets.layers.io:get_reader
    - id: napari-scfnet.write
      title: Write an image with its geometry
      python_name: napari_scfnet.widgets.layers.io:write_image
    - id: napari-scfnet.cells
      title: Simulated cells
      python_name: napari_scfnet.widgets.layers.samples:cells
    - id: napari-scfnet.spheroid
      title: Simulated z-stack
      python_name: napari_scfnet.widgets.layers.samples:spheroid
    - id: napari-scfnet.phantom
      title: Simulated CT and PET
      python_name: napari_scfnet.widgets.layers.samples:phantom
  widgets:
    - command: napari-scfnet.fuse
      display_name: Fuse
    - command: napari-scfnet.train
      display_name: Train
  readers:
    - command: napari-scfnet.read
      accepts_directories: true
      filename_patterns:
        ["*.tif", "*.tiff", "*.btf", "*.stk", "*.lsm", "*.svs", "*.qptiff", "*.companion.ome",
         "*.zarr", "*.zarr/*", "*.nii", "*.nii.gz", "*.dcm", "*.png", "*.jpg", "*.jpeg",
         "*.nd2", "*.czi", "*.lif"]
  writers:
    - command: napari-scfnet.write
      display_name: OME-TIFF, OME-Zarr, ImageJ or NIfTI
      layer_types: [image]
      # Plain .tif and .png stay with napari's own writer.
      filename_extensions:
        [".ome.tif", ".ome.tiff", ".btf", ".ome.zarr", ".zarr", ".imagej.tif", ".nii.gz", ".nii"]
  sample_data:
    - command: napari-scfnet.cells
      key: cells
      display_name: "Cells: phase contrast, DAPI and GFP (simulated)"
    - command: napari-scfnet.spheroid
      key: spheroid
      display_name: "Spheroid: z-stack (simulated)"
    - command: napari-scfnet.phantom
      key: phantom
      display_name: "Chest phantom: CT and PET (simulated)"
