// Starts the page. The build joins all of these files into one script, this one last.
import { App } from './app.js';
import { Columns, unpack } from './columns.js';
import { Data } from './data.js';
import { byId } from './dom.js';

try {
    const [facts, columns] = await Promise.all([unpack('facts'), unpack('columns')]);
    const app = new App(new Data(JSON.parse(new TextDecoder().decode(facts)), new Columns(columns)));
    document.body.dataset.view = app.state.view;
    app.show(app.state);
    app.stage.focus();
    performance.mark('drawn');
} catch (error) {
    document.body.dataset.view = 'loading';
    byId('loading').textContent =
        `This report cannot be shown. The file may be cut short or damaged. (${error})`;
}
