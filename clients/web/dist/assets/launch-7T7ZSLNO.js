import{a}from"./chunk-WY2EWGVC.js";export{a as port};
