-- Most requests end here, which spares them the cost of defining the rest.
if free and (ARGV[5] == 'first' or ARGV[5] == 'once') then
  return grant()
end
