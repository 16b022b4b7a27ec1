"""A view of a stream and a query in, a table out. The service and the library both answer so."""
