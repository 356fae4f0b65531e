var e=document.querySelector("meta[name=worker]")?.getAttribute("content")??"",{port:t}=new SharedWorker(e,{type:"module"});export{t as a};
