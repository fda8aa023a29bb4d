// Runs after porcupine has drawn its page. Puts names in place of the rows' numbers, keeps them
// in view, and scrolls to the first conflict.
function nameRows(names) {
  const svg = document.querySelector('#canvas svg'), labels = [...svg.firstChild.querySelectorAll('text')];
  names.forEach((name, i) => { labels[i].textContent = name; });
  const height = svg.height.baseVal.value, edge = labels[0].x.baseVal[0].value + 10;
  const left = Math.min(0, ...labels.map(label => label.getBBox().x - 10));

  const column = svg.cloneNode(false);
  column.id = 'rows';
  column.setAttribute('width', edge - left);
  column.setAttribute('viewBox', `${left} 0 ${edge - left} ${height}`);
  column.style.cssText = `position: sticky; left: 0; margin-right: ${-edge}px; background: white`;
  column.append(...labels);
  svg.before(column);
  svg.parentElement.style.cssText = 'display: flex; width: max-content';
  svg.querySelector('.linearization-invalid.linearization-point')?.scrollIntoView({ block: 'nearest', inline: 'center' });
}
