// The page starts here. Each step is a module that sends requests and watches the state in state.js.

import { setUpAskIt } from "./ask-it.js";
import { setUpBlacklist } from "./blacklist.js";
import { stayConnected } from "./connection.js";
import { setUpDownload } from "./download.js";
import { setUpDrop } from "./drop.js";
import { setUpForget } from "./forget.js";
import { setUpLists } from "./lists.js";
import { setUpMessages } from "./messages.js";
import { setUpModel } from "./model.js";
import { setUpMove } from "./move.js";
import { setUpNewWords } from "./new-words.js";
import { setUpSamples } from "./samples.js";
import { showSignIn, signIn } from "./sign-in.js";
import { setUpStored } from "./stored.js";
import { setUpTraining } from "./training.js";
import { setUpTryIt } from "./try-it.js";
import { setUpUndo } from "./undo.js";
import { setUpVerdict } from "./verdict.js";
import { setUpWording } from "./wording.js";

setUpWording();
setUpModel();
setUpMove();
setUpMessages();
setUpStored();
setUpDrop();
setUpTraining();
setUpVerdict();
setUpSamples();
setUpAskIt();
setUpNewWords();
setUpTryIt();
setUpDownload();
setUpLists();
setUpBlacklist();
setUpUndo();
setUpForget();

if (await signIn()) stayConnected();
else showSignIn();
