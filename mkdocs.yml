site_name: clcoop
site_description: Cooperative primitives for your own OpenCL kernels
strict: true # any warning fails the build
use_directory_urls: false # so the site can be read from a folder
theme:
  name: readthedocs
  highlightjs: false # which would load scripts from elsewhere
extra_css: [site.css]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - Overview: index.md
      - tutorial.md
      - adopting.md
  - Append: [lists.md, algorithms.md, appending.md]
  - Sort, count and look up: [sorting.md, counting.md, hashing.md]
  - Synchronise: [grids.md, worklists.md, loops.md, synchronising.md]
  - Allocate: [heaps.md, arenas.md, ragged.md]
  - Bandwidth: [fuse.md, tiles.md, roofline.md, habits.md]
  - Dependent blocks: [rings.md, stencils.md, mpi.md]
  - Kernels and hosts: [kernels.md, groups.md, c-host.md]
  - Hardware: [devices.md, faults.md, tuning.md, performance.md]
  - Look up: [reference.md, development.md]
