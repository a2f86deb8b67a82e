import refluent.compat

refluent.compat.install()
