if free then
  return grant()
end
return {REFUSED, ttl}
