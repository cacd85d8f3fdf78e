(class_definition name: (_) @name) @class
(function_definition name: (_) @name) @function
(module (expression_statement (assignment left: (identifier) @name) @variable))

(import_statement name: [(dotted_name) @import (aliased_import name: (_) @import)])
(import_from_statement
  module_name: (_) @import
  name: [(dotted_name) @member (aliased_import name: (_) @member)])
(import_from_statement module_name: (_) @import (wildcard_import))
