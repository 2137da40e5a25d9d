site_name: clcoop
site_description: Cooperative primitives for your own OpenCL kernels
strict: true # any warning fails the build
use_directory_urls: false # so the site can be read from a folder
theme:
  name: readthedocs
  highlightjs: false # which would load scripts from elsewhere
extra_css: [site.css]
exclude_docs: generate.py
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# docs/index.md has a table of the pages in the same order.
nav:
  - Start:
      - Overview: index.md
      - tutorial.md
      - programs.md
      - adopting.md
      - arrays.md
      - Equivalents: equivalents.md
  - Tasks:
      - Whole arrays: [algorithms.md, sorting.md, counting.md, fuse.md, stencils.md, mpi.md]
      - Your own kernels:
          - kernels.md
          - lists.md
          - appending.md
          - ragged.md
          - hashing.md
          - heaps.md
          - arenas.md
          - groups.md
          - c-host.md
      - Synchronising: [synchronising.md, grids.md, worklists.md, loops.md]
      - Speed: [roofline.md, habits.md, tiles.md, rings.md, tuning.md]
  - Reference:
      - Python reference: python.md
      - reference.md
      - devices.md
      - faults.md
      - performance.md
  - Internals: [development.md, extending.md, internals.md]
